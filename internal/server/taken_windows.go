package server

import "golang.org/x/sys/windows"

// Windows denies access to a port that is bound exclusively, or that Hyper-V
// has reserved.
var takenErrors = []error{windows.WSAEADDRINUSE, windows.WSAEACCES}
