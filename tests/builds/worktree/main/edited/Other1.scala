class Other1
