"""Make, write, publish and trace a release."""
