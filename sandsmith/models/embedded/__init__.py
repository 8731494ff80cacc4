"""A model run on this machine by llama.cpp, from a prebuilt wheel."""
