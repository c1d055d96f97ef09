package guest

import "golang.org/x/sys/unix"

// program assembles classic BPF, in the few shapes that the filter needs.
type program []unix.SockFilter

func (p *program) load(offset uint32) {
	*p = append(*p, unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset})
}

func (p *program) answer(verdict uint32) {
	*p = append(*p, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: verdict})
}

func (p *program) jump(test uint16, value uint32, ifTrue, ifFalse int) {
	*p = append(*p, unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jt: uint8(ifTrue), Jf: uint8(ifFalse)})
}

// when answers if the loaded word passes the test.
func (p *program) when(test uint16, value, verdict uint32) {
	p.jump(test, value, 0, 1)
	p.answer(verdict)
}

// unless answers if the loaded word is not the value.
func (p *program) unless(value, verdict uint32) {
	p.jump(unix.BPF_JEQ, value, 1, 0)
	p.answer(verdict)
}

// oneOf answers if the loaded word is among at most 256 values.
func (p *program) oneOf(values []uint32, verdict uint32) {
	last := len(values) - 1
	for i, value := range values[:last] {
		p.jump(unix.BPF_JEQ, value, last-i, 0)
	}
	p.when(unix.BPF_JEQ, values[last], verdict)
}

// call runs checks for one system call, and allows it if none answers.
func (p *program) call(number uint32, checks func(*program)) {
	var body program
	checks(&body)
	body.answer(allow)
	p.jump(unix.BPF_JEQ, number, 0, len(body))
	*p = append(*p, body...)
}
