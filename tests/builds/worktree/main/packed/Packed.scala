object Packed { def old = 1 }
