"""What judges are asked, how their replies are read, and the fixtures that calibrate them."""
