"""The rclpy process that `harness.Peer` drives, with one line of JSON for each call or report."""
