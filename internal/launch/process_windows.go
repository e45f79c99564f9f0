package launch

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"golang.org/x/sys/windows"
)

func command(app *App) *exec.Cmd { return exec.Command(app.Command[0], app.Command[1:]...) }

func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP}
}

// guardGroup does nothing here: an app outlives a launcher that is killed.
func guardGroup(*os.Process) (release func()) { return func() {} }

// askGroupToExit sends Ctrl-Break, since a new group ignores Ctrl-C. If that
// fails, killGroup follows.
func askGroupToExit(leader *os.Process) {
	_ = windows.GenerateConsoleCtrlEvent(windows.CTRL_BREAK_EVENT, uint32(leader.Pid))
}

// killGroup's two steps each fail if the process is gone.
func killGroup(leader *os.Process) {
	_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(leader.Pid)).Run()
	_ = leader.Kill()
}
