object Packed { def renamed = 1 }
