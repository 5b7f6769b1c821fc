class Late extends Early
