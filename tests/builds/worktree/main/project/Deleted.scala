object Deleted
