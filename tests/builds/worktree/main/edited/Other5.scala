class Other5
