package tribus.interop;

/** The data of most events: who sent it, and what a subscriber is to answer. */
public record Order(String from, String answer) {}
