"""`plan`: a task split into small steps, which run in one persistent interpreter."""
