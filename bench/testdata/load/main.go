// Command load is the client of the network benchmarks, on the host or in a
// box. It prints the seconds that its task took, and waits for stdin to end.
//
//	load TASK WAY COUNT URL
package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// connect asks the proxy for a tunnel, as clients do for TLS.
func connect(_ context.Context, _, to string) (net.Conn, error) {
	conn, err := net.Dial("tcp", strings.TrimPrefix(os.Getenv("HTTPS_PROXY"), "http://"))
	check(err)
	fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\n\r\n", to)
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if check(err); resp.StatusCode != http.StatusOK {
		conn.Close()
		return nil, fmt.Errorf("CONNECT: %s", resp.Status)
	}
	return conn, nil
}

func main() {
	task, way, url := os.Args[1], os.Args[2], os.Args[4]
	count, err := strconv.Atoi(os.Args[3])
	check(err)
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetHTTP1(true)
	switch way {
	case "connect":
		transport.DialContext = connect
	case "url":
		transport.Proxy = http.ProxyFromEnvironment
	case "h2":
		transport.Protocols.SetHTTP2(true)
	}
	buffer := make([]byte, 256<<10)
	read := func(size int) {
		resp, err := (&http.Client{Transport: transport}).Get(url + "/" + strconv.Itoa(size))
		if check(err); resp.StatusCode != http.StatusOK {
			log.Fatal(resp.Status)
		}
		for size > 0 {
			n, err := io.ReadFull(resp.Body, buffer[:min(size, len(buffer))])
			check(err)
			size -= n
		}
	}

	start := time.Now()
	switch task {
	case "download": // count bytes
		read(count)
	case "hold": // count responses that never end, each read to 64 KiB
		for range count {
			read(64 << 10)
		}
	case "flood": // count names, none of them allowed
		for i := range count {
			name := fmt.Sprintf("h%d.refused.test", i)
			if way == "connect" {
				_, err = connect(context.Background(), "tcp", name+":443")
			} else {
				_, err = net.DefaultResolver.LookupIP(context.Background(), "ip4", name+".")
			}
			if err == nil {
				log.Fatal(name, " was not refused")
			}
		}
	}
	fmt.Println(time.Since(start).Seconds())
	_, _ = io.Copy(io.Discard, os.Stdin)
}
