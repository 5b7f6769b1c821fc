class Other3
