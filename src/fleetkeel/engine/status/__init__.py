"""What `fleetkeel status` finds out. It only reads."""
