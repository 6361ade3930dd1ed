<?xml version="1.0" encoding="UTF-8"?>
<!-- Has Fast DDS discover only the listed hosts, without multicast. Copy it, and put in the addresses of your hosts. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>network</transport_id>
      <type>UDPv4</type>
      <!-- The processes to look for on each host. The default of 4 would miss some of the nodes. -->
      <maxInitialPeersRange>32</maxInitialPeersRange>
    </transport_descriptor>
    <!-- Shared memory with room for raw frames, as in fastdds.xml. -->
    <transport_descriptor>
      <transport_id>frames</transport_id>
      <type>SHM</type>
      <segment_size>16777216</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="peers" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>network</transport_id>
        <transport_id>frames</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
      <builtin>
        <!-- With a unicast locator of its own, a process does not listen for multicast. -->
        <metatrafficUnicastLocatorList><locator><udpv4/></locator></metatrafficUnicastLocatorList>
        <initialPeersList>
          <locator><udpv4><address>127.0.0.1</address></udpv4></locator>
          <locator><udpv4><address>192.0.2.1</address></udpv4></locator>
          <locator><udpv4><address>192.0.2.2</address></udpv4></locator>
        </initialPeersList>
      </builtin>
    </rtps>
  </participant>
</profiles>
