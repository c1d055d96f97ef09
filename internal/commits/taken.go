package commits

import "slices"

// current returns the state without the work that the user has taken with git
// itself, as by merging refs/cordon/BOX. It starts a process only if the box
// has refs and the host has moved.
func (s *Store) current() (*state, error) {
	st, err := s.state()
	if err != nil || len(st.Refs) == 0 || st.host == st.base || st.host.Commit == "" || st.unread() || st.Unfinished != "" {
		return st, err
	}
	// Where git fails, the work simply stays pending.
	q, own := s.quarantine(project), refName(st.head(st.base))
	reaches := func(tip, id string) bool {
		yes, _ := q.is("merge-base", "--is-ancestor", id, tip)
		return yes
	}
	taken := func(ref Ref) bool {
		// A branch that the box only set back is no news to the host, yet is not taken.
		return ref.Module == project && (ref.Name == own || ref.Name == refName(st.host)) &&
			reaches(st.host.Commit, ref.ID) && (st.base.Commit == "" || !reaches(st.base.Commit, ref.ID))
	}
	refs := slices.DeleteFunc(slices.Clone(st.Refs), taken)
	if len(refs) == len(st.Refs) {
		return st, nil
	}
	rest, paths, ok := st.beyondHost(q)
	if !ok {
		return st, nil
	}
	hadTip := st.tip() != ""
	if st.Refs, st.Commits, st.paths = refs, rest, paths; hadTip && st.tip() == "" {
		st.Head = nil
	}
	return st, nil
}

// beyondHost returns the recorded commits that the host's HEAD lacks, and their paths.
func (st *state) beyondHost(q hostGit) (rest []Commit, paths []touched, ok bool) {
	var all []string
	for _, c := range st.Commits {
		if c.Module == project {
			all = append(all, c.ID)
		}
	}
	beyond, err := q.commits(project, lines("", all)+"^"+st.host.Commit+"\n", "--topo-order")
	if err != nil {
		return nil, nil, false
	}
	lacks := map[string]bool{}
	for _, c := range beyond {
		lacks[c.ID] = true
	}
	names, err := q.touches(beyond)
	rest = slices.DeleteFunc(slices.Clone(st.Commits), func(c Commit) bool { return c.Module == project && !lacks[c.ID] })
	paths = slices.DeleteFunc(slices.Clone(st.paths), func(t touched) bool {
		_, found := slices.BinarySearch(names, string(t.Path))
		return !found
	})
	return rest, paths, err == nil
}
