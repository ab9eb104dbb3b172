"""The operations of a graph. Each says how it is built, differentiated and lowered."""
