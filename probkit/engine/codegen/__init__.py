"""From a graph to machine code in which each SIMD lane is one chain or one row."""
