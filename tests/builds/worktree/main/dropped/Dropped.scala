class Dropped
