//go:build linux

package bench

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// startWorker starts one on the loopback, with a home of its own.
func (p *scaleProject) startWorker(flags ...string) (pid int, address string) {
	p.sh("mkdir ../worker")
	cmd := exec.Command(p.dir+"/../bin/cordon", append([]string{"worker", "--listen", "0"}, flags...)...)
	cmd.Env = append(slices.Clone(p.env), "HOME="+filepath.Clean(p.dir+"/../worker"))
	log, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		p.b.Fatal(err)
	}
	p.b.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
		p.sh("chmod -R u+rwx ../worker")
	})
	line, _ := bufio.NewReader(log).ReadString('\n')
	if _, err := fmt.Sscanf(line, "cordon: serving on %s", &address); err != nil {
		p.b.Fatal(line)
	}
	go io.Copy(io.Discard, log) //nolint:errcheck // it ends with the worker
	return cmd.Process.Pid, strings.TrimSuffix(address, ":")
}

func (p *scaleProject) pair(address string) {
	p.sh("HOME=$HOME/../worker cordon worker invite | cordon worker pair " + address)
}

// procNumber reads the number after a label in a file of /proc.
func procNumber(path, label string) float64 {
	data, _ := os.ReadFile("/proc/" + path)
	_, rest, _ := strings.Cut(string(data), "\n"+label)
	n, _ := strconv.ParseFloat(append(strings.Fields(rest), "")[0], 64)
	return n
}

// holding is what some processes have. Memory is proportional, so a shared page counts once.
type holding struct{ mb, descriptors, threads, cpuMS float64 }

func holdingOf(pids ...int) (h holding) {
	for _, pid := range pids {
		dir := strconv.Itoa(pid)
		fds, _ := os.ReadDir("/proc/" + dir + "/fd")
		h.mb += procNumber(dir+"/smaps_rollup", "Pss:") / 1024
		h.threads += procNumber(dir+"/status", "Threads:")
		h.descriptors += float64(len(fds))
		stat, _ := os.ReadFile("/proc/" + dir + "/stat")
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		for _, ticks := range fields[11:15] { // its own, and those of the children that it has reaped
			n, _ := strconv.ParseFloat(ticks, 64)
			h.cpuMS += 10 * n
		}
	}
	return h
}

func childrenOf(parent int) (pids []int) {
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		if pid, _ := strconv.Atoi(filepath.Base(dir)); int(procNumber(filepath.Base(dir)+"/status", "PPid:")) == parent {
			pids = append(pids, pid)
		}
	}
	return pids
}

// BenchmarkRunsAtOnceOnOneWorker starts runs together, each in a box of its own on
// 1,000 files. Each writes a file, and waits until all have. The figures are per box.
func BenchmarkRunsAtOnceOnOneWorker(b *testing.B) {
	for _, count := range []int{25, 100} {
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			p := newScaleProject(b)
			p.sh(fillScript("src", 1000))
			p.commit()
			worker, address := p.startWorker("--max-boxes", strconv.Itoa(count))
			p.pair(address)
			p.sh("cordon run --backend remote -- true")
			for b.Loop() {
				p.runAtOnce(worker, count)
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

func (p *scaleProject) runAtOnce(worker, count int) {
	b := p.b
	each := func(value float64, unit string) { b.ReportMetric(value/float64(count), unit) }
	gate, release, err := os.Pipe()
	if err != nil {
		b.Fatal(err)
	}
	defer gate.Close()
	defer release.Close()
	idle, slab, began := holdingOf(worker), procNumber("meminfo", "SUnreclaim:"), time.Now()
	var ready, ended sync.WaitGroup
	var supervisors []int
	var nearCPU atomic.Int64
	for i := range count {
		cmd := exec.Command(p.dir+"/../bin/cordon", "run", "--backend", "remote", "-b", fmt.Sprint("box", i), "--", "sh", "-c", "echo $CORDON_BOX >made; echo ready; exec cat")
		var stderr bytes.Buffer
		cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stderr = p.dir, p.env, gate, &stderr
		stdout, err := cmd.StdoutPipe()
		if err == nil {
			err = cmd.Start()
		}
		if err != nil {
			b.Fatal(err)
		}
		supervisors = append(supervisors, cmd.Process.Pid)
		ready.Add(1)
		ended.Go(func() {
			_, _ = bufio.NewReader(stdout).ReadString('\n')
			ready.Done()
			if err := cmd.Wait(); err != nil {
				b.Errorf("run %d: %v: %s", i, err, &stderr)
			}
			nearCPU.Add(int64(cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()))
		})
	}
	ready.Wait()
	b.ReportMetric(time.Since(began).Seconds(), "all-running-s")
	guests := childrenOf(worker)
	if len(guests) != count || b.Failed() {
		_ = release.Close()
		ended.Wait()
		b.Fatalf("%d boxes are running", len(guests))
	}

	const rest = 20 * time.Second
	busy := []holding{holdingOf(worker), holdingOf(guests...), holdingOf(supervisors...)}
	each((procNumber("meminfo", "SUnreclaim:")-slab)/1024, "kernel-MB")
	time.Sleep(rest)
	for i, h := range []holding{holdingOf(worker), holdingOf(guests...), holdingOf(supervisors...)} {
		name := []string{"worker", "guest", "supervisor"}[i]
		if i == 0 {
			h.mb, h.descriptors, h.threads = h.mb-idle.mb, h.descriptors-idle.descriptors, h.threads-idle.threads
		}
		each(h.mb, name+"-MB")
		each(h.descriptors, name+"-fds")
		each(h.threads, name+"-threads")
		each((h.cpuMS-busy[i].cpuMS)/rest.Seconds(), name+"-idle-cpu-ms/s")
	}

	began = time.Now()
	_ = release.Close()
	ended.Wait()
	b.ReportMetric(time.Since(began).Seconds(), "all-fetched-s")
	each(holdingOf(worker).cpuMS-idle.cpuMS, "far-cpu-ms")
	each(time.Duration(nearCPU.Load()).Seconds()*1000, "near-cpu-ms")
	p.sh(fmt.Sprintf("for i in $(seq 0 %d); do cordon diff -b box$i | grep -qx +box$i; cordon rm -f box$i; done", count-1))
}

// meter passes connections on to an address, and counts their bytes both ways.
func meter(b *testing.B, to string) (address string, total *atomic.Int64) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = l.Close() })
	total = new(atomic.Int64)
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, io.TeeReader(from, counter{total}))
		_ = to.Close()
	}
	go func() {
		for near, err := l.Accept(); err == nil; near, err = l.Accept() {
			if far, err := net.Dial("tcp", to); err == nil {
				go pass(far, near)
				go pass(near, far)
			}
		}
	}()
	return l.Addr().String(), total
}

type counter struct{ *atomic.Int64 }

func (c counter) Write(p []byte) (int, error) {
	c.Add(int64(len(p)))
	return len(p), nil
}

// BenchmarkSecondRunOn100000Files counts all that crosses the connection in a run, TLS included.
// Only its first iteration has a first run, so give it -benchtime 1x.
func BenchmarkSecondRunOn100000Files(b *testing.B) {
	p := newScaleProject(b)
	p.sh(fillScript("src", 100_000))
	p.commit()
	_, address := p.startWorker()
	address, total := meter(b, address)
	p.pair(address)
	run := func(name, box string) int64 {
		total.Store(0)
		c := p.sh("exec cordon run --backend remote -b " + box + " -- test -s src/1000/100")
		b.ReportMetric(float64(total.Load())/1000, name+"-kB")
		b.ReportMetric(c.ms/1000, name+"-s")
		return total.Load()
	}
	for b.Loop() {
		run("first", "one")
		if sent := max(run("second", "one"), run("new-box", "two")); sent >= 1e6 {
			b.Errorf("a run on unchanged files took %d bytes", sent)
		}
		p.sh("echo more >>src/500/50")
		run("one-edit", "one")
	}
	b.ReportMetric(0, "ns/op")
}
