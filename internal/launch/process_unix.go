//go:build unix

package launch

import (
	"os"
	"os/exec"
	"syscall"
)

func command(app *App) *exec.Cmd {
	if _, ok := app.Env["PATH"]; ok { // Package exec would search ours.
		return exec.Command("/usr/bin/env", append([]string{"--"}, app.Command...)...)
	}
	return exec.Command(app.Command[0], app.Command[1:]...)
}

func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// Signalling a group fails only if it is gone.

func askGroupToExit(leader *os.Process) { _ = syscall.Kill(-leader.Pid, syscall.SIGTERM) }

func killGroup(leader *os.Process) {
	_ = syscall.Kill(-leader.Pid, syscall.SIGKILL)
	_ = leader.Kill() // It may have left its group.
}
