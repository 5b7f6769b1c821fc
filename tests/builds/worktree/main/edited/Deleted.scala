class Deleted
