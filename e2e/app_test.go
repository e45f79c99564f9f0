package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
)

// actAsApp, as the first argument, makes the test binary a Dapr app.
const actAsApp = "act-as-app"

func appCommand(role string, args ...string) []string {
	return append([]string{os.Args[0], actAsApp, role}, args...)
}

// playApp returns the exit status.
func playApp(role string, args []string) int {
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, os.Interrupt, syscall.SIGTERM)
	switch role {
	case "fails":
		input, _ := io.ReadAll(os.Stdin)
		fmt.Printf("%s read %s\n", os.Getenv("APP_ID"), input)
		fmt.Fprint(os.Stderr, "no end of line")
		return 7
	case "publishes":
		return appPublishes(args[0], "orders", os.Getenv("GREETING"))
	case "subscribes":
		go appServes(args[0])
		fmt.Println("serving")
		<-asked
		fmt.Println("asked to stop")
		return appPublishes(args[0], "farewells", "bye")
	case "wraps": // as "go run" does, which does not pass a signal on
		signal.Reset()
		command := appCommand(args[0], args[1:]...)
		child := exec.Command(command[0], command[1:]...)
		child.Stdout, child.Stderr = os.Stdout, os.Stderr
		_ = child.Run()
	case "holds": // a request to args[0] for as long as it lives
		signal.Reset()
		_, _ = http.Get(args[0]) //nolint:bodyclose // No answer comes.
	case "lingers": // when asked to stop, until args[0] answers, and then publishes
		fmt.Println("lingering")
		<-asked
		_, _ = http.Get(args[0]) //nolint:bodyclose // The process is about to end.
		return appPublishes(args[1], "farewells", "bye")
	case "stays":
		for fmt.Println("staying"); ; fmt.Println("asked to stop") {
			<-asked
		}
	}
	return 0
}

func appPublishes(component, topic, text string) int {
	url := fmt.Sprintf("http://127.0.0.1:%s/v1.0/publish/%s/%s", os.Getenv("DAPR_HTTP_PORT"), component, topic)
	response, err := http.Post(url, "text/plain", strings.NewReader(text))
	if err != nil {
		fmt.Println(err)
		return 1
	}
	defer response.Body.Close()
	fmt.Println("published", text, response.StatusCode)
	return 0
}

// appServes prints each order. If HOLD is a URL, it fetches that before it answers.
func appServes(component string) {
	http.HandleFunc("GET /dapr/subscribe", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `[{"pubsubname": %q, "topic": "orders", "route": "/orders"}]`, component)
	})
	http.HandleFunc("POST /orders", func(_ http.ResponseWriter, r *http.Request) {
		var event struct{ Data string }
		err := json.NewDecoder(r.Body).Decode(&event)
		if held, err := http.Get(os.Getenv("HOLD")); err == nil {
			held.Body.Close()
		}
		fmt.Println("handled", event.Data, err)
	})
	fmt.Println(http.ListenAndServe("127.0.0.1:"+os.Getenv("APP_PORT"), nil))
}
