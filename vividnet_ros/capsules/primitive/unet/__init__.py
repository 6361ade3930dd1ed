"""The U-Net that is the primitive capsules' shared encoder.

One fully convolutional pass over the frame takes the place of the thesis's sliding filter. `inputs` prepares a picture
for it, and `inference` runs it. `layers` is the network in torch, for training and for CUDA, and `onnx_graph` is the
same network for ONNX Runtime on the CPU. Both read one file of weights.
"""
