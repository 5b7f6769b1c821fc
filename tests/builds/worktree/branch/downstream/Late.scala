class Later extends Early
