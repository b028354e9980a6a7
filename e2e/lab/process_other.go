//go:build !linux

package lab

import "syscall"

// dieWithParent has no counterpart outside Linux: there, only Stop ends the processes.
func dieWithParent() *syscall.SysProcAttr {
	return nil
}
