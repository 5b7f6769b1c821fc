class Other2
