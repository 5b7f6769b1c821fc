object Changed { final val limit = 1 }
class Renamed
