object Changed { final val limit = 2 }
class NewName
