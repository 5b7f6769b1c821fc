// The older release does not exist for sbt 2, whose builds are in Scala 3.
val isSbt1 = scala.util.Properties.versionNumberString.startsWith("2.12.")
addSbtPlugin("com.github.sbt.junit" % "sbt-jupiter-interface" % (if (isSbt1) "0.15.1" else "0.19.0"))
