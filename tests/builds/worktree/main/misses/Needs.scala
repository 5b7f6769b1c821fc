class Needs extends Needed
