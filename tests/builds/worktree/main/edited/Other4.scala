class Other4
