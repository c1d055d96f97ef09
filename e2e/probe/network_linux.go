package main

import (
	"bufio"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func networkStep(verb string, args []string) error {
	switch verb {
	case "fetch": // proxy|direct URL
		resp, err := fetch(args[0] == "proxy", args[1])
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		fmt.Print(resp.StatusCode, " ")
		_, err = io.Copy(os.Stdout, resp.Body)
		return err
	case "send": // NETWORK ADDRESS
		return probe("dial", args)
	case "serve": // PORT: one line back to one client
		return serve(args[0])
	case "daemon": // URL MARK
		return daemon(args)
	}
	return linger(args[0])
}

// fetch sends $KEY along. Unlike Go's own choice, it uses the proxy for a
// loopback address too.
func fetch(proxied bool, address string) (*http.Response, error) {
	transport := &http.Transport{DisableKeepAlives: true}
	if proxy := os.Getenv("HTTP_PROXY"); proxied && proxy != "" {
		transport.Proxy = func(*http.Request) (*url.URL, error) { return url.Parse(proxy) }
	}
	request, err := http.NewRequest(http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	if request.URL.Scheme == "https" {
		// Under emulation, reading the roots can take longer than a handshake may.
		_, _ = x509.SystemCertPool()
	}
	request.Header.Set("X-Key", os.Getenv("KEY"))
	return transport.RoundTrip(request)
}

func serve(port string) error {
	l, err := net.Listen("tcp", "127.0.0.1:"+port)
	if err != nil {
		return err
	}
	defer l.Close()
	fmt.Println("ready")
	conn, err := l.Accept()
	if err != nil {
		return err
	}
	defer conn.Close()
	line, err := bufio.NewReader(conn).ReadString('\n')
	fmt.Fprint(conn, "got ", line)
	return err
}

// daemon leaves a process in a session of its own, and returns once that lingers.
func daemon(args []string) error {
	cmd := self("linger", args[0])
	cmd.Args = append(cmd.Args, "say", args[1]) // never reached: it marks the command line
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		_, err = io.Copy(os.Stdout, out)
	}
	return err
}

// linger holds a request open, by which it can be seen from outside any box, and
// ignores polite signals.
func linger(address string) error {
	signal.Ignore(syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT)
	resp, err := fetch(true, address)
	if err != nil {
		fmt.Println("linger:", err)
		os.Exit(1)
	}
	_ = os.Stdout.Close()
	time.Sleep(10 * time.Minute)
	_ = resp.Body.Close()
	os.Exit(0)
	return nil
}
