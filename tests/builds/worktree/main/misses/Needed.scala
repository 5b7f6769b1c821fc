class Needed
