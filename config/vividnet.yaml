# Parameters of the five nodes, at their defaults. Each node reads those that it declares.
/**:
  ros__parameters:
    # perception: the sensor_msgs/Image topic to read.
    camera: /camera/image_raw
    # perception: cpu, cuda, cuda:N, or auto for CUDA where there is one.
    device: cpu
    # perception: threads for the encoder.
    threads: 1
    # memory, meta_learning, physics: the state folder. Empty means $VIVIDNET_STATE or ~/.local/state/vividnet.
    state: ""
    # meta_learning: ask until the whole scene has one root.
    strict_axiom: false
    # meta_learning: answer a question itself where the decision matrix is sure.
    decide_alone: false
    # meta_learning: ask about unknown things in predicted and fabricated scenes too.
    ask_about_imagined: true
    # memory: the most that it may take on disk, in MB, or 0 for no limit.
    memory_budget: 0.0
    # memory: the frames a second that the oldest history is thinned to at that limit, or 0 to delete it outright.
    thinned_rate: 1.0
    # memory: seconds for which a predicted or fabricated time-line lasts, unless it is kept.
    imagined_lifetime: 600.0
    # physics: seconds between looks for new motion to learn from in the background, or 0 for never.
    learn_period: 30.0
