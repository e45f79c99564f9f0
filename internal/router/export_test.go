package router

func (r *Router) IndexIsEmpty() bool { return r.index.literals.unused() && r.index.wildcards.unused() }
