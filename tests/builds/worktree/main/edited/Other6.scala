class Other6
