class Last
