"""What Ultralytics does in its own way: its rules, and the geometries as it compares them."""
