libraryDependencies += "com.lihaoyi" %% "sourcecode" % "0.4.2"
