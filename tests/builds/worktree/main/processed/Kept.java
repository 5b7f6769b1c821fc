@Deprecated class Kept {}
