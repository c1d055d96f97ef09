package vm

import (
	"strings"
	"sync"

	"cordon/internal/text"
)

// console keeps the end of what the machine, QEMU and virtiofsd print.
type console struct {
	mu   sync.Mutex
	tail []byte
}

const consoleBytes, consoleLines, consoleWidth = 16 << 10, 12, 200

func (c *console) Write(b []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tail = append(c.tail, b...)
	c.tail = c.tail[max(len(c.tail)-consoleBytes, 0):]
	return len(b), nil
}

// lastLines is safe to show on a terminal. Of a panic it leaves out what follows
// the cause.
func (c *console) lastLines() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	var lines []string
	for line := range strings.Lines(string(c.tail)) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, "  "+text.Escape(line[:min(len(line), consoleWidth)]))
		}
		if strings.Contains(line, "Kernel panic") {
			break
		}
	}
	if lines == nil {
		return "its console shows nothing"
	}
	return "its console ends with:\n" + strings.Join(lines[max(len(lines)-consoleLines, 0):], "\n")
}
