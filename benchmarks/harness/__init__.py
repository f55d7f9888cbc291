"""What the benchmark scripts share: their inputs, child processes, a camera on a ROS topic, and tables."""
