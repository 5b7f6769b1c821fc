scalacOptions += "-Werror"
