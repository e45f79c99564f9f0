package binder

// ParkedInfix joins a destination and a group in the name of the destination where
// that group parks the messages it has given up on. Every broker allows it in a
// name. A binder whose groups can lapse must never let this one.
const ParkedInfix = "-parked-"
