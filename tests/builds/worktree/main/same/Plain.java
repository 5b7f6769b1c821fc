public class Plain { static class Inner {} }
