//go:build unix

package launch

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// guardScript stops its own process group once its input ends. As a member, it
// keeps the group's id from passing to a stranger.
const guardScript = `trap '' HUP INT TERM; read -r _; kill -s TERM 0; sleep "$1"; kill -s KILL 0`

// guardGroup has the leader's group stopped if this process dies before release is
// called. The leader must not have been waited for. Where there is no shell, the
// app runs unguarded.
func guardGroup(leader *os.Process) (release func()) {
	guard := exec.Command("/bin/sh", "-c", guardScript, "tribus-guard", strconv.Itoa(int(exitTimeout.Seconds())))
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: leader.Pid}
	// The command keeps our end of the pipe open until Wait.
	if _, err := guard.StdinPipe(); err != nil || guard.Start() != nil {
		return func() {}
	}
	return func() {
		_ = guard.Process.Kill() // It may have been killed with its group.
		_ = guard.Wait()
	}
}
