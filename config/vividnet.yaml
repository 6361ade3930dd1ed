# Parameters of the five nodes, at their defaults. Each node reads those that it declares.
# docs/ros.md says which node that is, and which may be changed while it runs.
# The heading /** is for all five. A section headed with one node's name, such as memory:, overrules it for that node.
/**:
  ros__parameters:
    # The image topic, or up to 4 with commas between them.
    camera: "/camera/image_raw"
    # Where networks run: cpu, cuda, cuda:N or auto. Empty is cpu, but auto for the models.
    device: ""
    # The folder of the objects profile's models, none, or empty to fetch them.
    models: ""
    # Threads for the encoder, or for a batch.
    threads: 1
    # How tall symbols are in metres, such as box=0.05, mug=0.09.
    heights: ""
    # Have memory keep a small photo of each track's first and last sighting.
    photos: true
    # Configure and activate at once, with no lifecycle manager.
    autostart: true
    # The frame of detections_3d, TF, MoveIt's objects, poses and markers.
    target_frame: ""
    # Publish a TF frame for the table and for each named object.
    publish_tf: true
    # The namespace of MoveIt's move_group, usually /, or empty for our own.
    moveit_namespace: ""
    # Give MoveIt the table too.
    moveit_table: true

    # These are the first camera's. The second has its own as camera2.roi, and so on.
    # The region of interest: left, top, right and bottom, in pixels.
    roi: ""
    # The most frames to read in a second, or 0 for all.
    max_rate: 0.0
    # The camera never moves.
    fixed: false
    # A file from `vividnet calibrate`, for metres.
    calibration: ""
    # A rectangle's four corners in the picture, for metres: an x and a y for each, going round it.
    corners: ""
    # Its sides in metres: from the first corner to the second, and to the fourth.
    size: ""
    # Its edges are cushions, which things bounce off.
    walls: false
    # A pose or odometry topic that places the camera over the work surface, for metres.
    camera_pose: ""
    # The optical frame in the frame that this topic places: x, y, z, roll, pitch and yaw.
    camera_mount: ""
    # The TF frame whose plane z = 0 is the work surface, for metres.
    surface_frame: ""
    # The CameraInfo topic, or empty for the one beside the camera's.
    camera_info: ""
    # The camera's depth topic, for metres with no calibration, heights and solids.
    depth: ""
    # The depth's CameraInfo topic, or empty for the one beside the depth's.
    depth_info: ""
    # How a frame is read: shapes for flat outlines, or objects for whole things.
    profile: "shapes"
    # A Detection2DArray topic, whose boxes stand in for either profile.
    detections: ""
    # The metres that stand for a pixel in lessons, or 0 for the camera's own.
    resolution: 0.0
    # An image topic that is not black on the robot's own body.
    mask: ""
    # Pixels by which the mask is widened.
    mask_margin: 4
    # A conveyor: its centre's x and y, its length and width, and its heading.
    belt: ""
    # A topic with the conveyor's speed, or empty to estimate that.
    belt_speed: ""
    # A pose or odometry topic that places a driven body, such as a pusher.
    driven_pose: ""
    # Its diameter, or its length and width, in metres.
    driven_size: "0.03"
    # The height in metres above which it touches nothing.
    driven_reach: 0.05

    # The state folder, or empty for the command's default.
    state: ""
    # Ask until the whole scene has one root.
    strict_axiom: false
    # Answer a question where the decision matrix is sure.
    decide_alone: false
    # Ask about unknown things in imagined scenes too.
    ask_about_imagined: true
    # Seconds between looks for motion to learn from, or 0 for never.
    learn_period: 30.0
    # Seconds for which an imagined time-line lasts, unless kept.
    imagined_lifetime: 600.0
    # The most MB that memory may take on disk, or 0 for no limit.
    memory_budget: 0.0
    # Lines and regions whose crossings are published, such as gate=0.4,0,0.4,0.3; bin=0,0,1,0,1,1.
    zones: ""
    # The calendar time of each episode's first frame, or empty for the true one.
    start: ""
    # Frames a second that old history is thinned to, or 0 to delete it.
    thinned_rate: 1.0
