package jetstream

import (
	"cmp"
	"slices"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/jetstream/follow"
	"example.com/tribus/internal/door/nats/jetstream/ingest"
	"example.com/tribus/internal/door/nats/jetstream/nodes"
	"example.com/tribus/internal/door/nats/jetstream/settings"
	"example.com/tribus/internal/subject"
)

const (
	subjectsPerPage = 100_000
	// maxDeletedDetails keeps an answer far below what a connection may have pending.
	maxDeletedDetails = 1 << 20
)

type streamInfo struct {
	Config     *api.StreamConfig `json:"config"`
	Created    time.Time         `json:"created"`
	State      api.StreamState   `json:"state"`
	Domain     string            `json:"domain,omitempty"`
	Cluster    *nodes.Info       `json:"cluster,omitempty"`
	Mirror     *follow.Status    `json:"mirror,omitempty"`
	Sources    []*follow.Status  `json:"sources,omitempty"`
	Alternates []alternate       `json:"alternates,omitempty"`
	Time       time.Time         `json:"ts"`
}

// alternate is a stream or one of its mirrors, any of which a client may read.
type alternate struct {
	Name    string `json:"name"`
	Domain  string `json:"domain,omitempty"`
	Cluster string `json:"cluster"`
}

// alternates returns nothing on a single node, or for a stream that has no mirror.
func (s *Service) alternates(name string) (all []alternate) {
	if s.nodes == nil {
		return nil
	}
	for _, mirror := range s.catalog.mirrorsOf(name) {
		all = append(all, alternate{mirror, s.options.Domain, s.nodes.Name})
	}
	if len(all) == 0 {
		return nil
	}
	return slices.Insert(all, 0, alternate{name, s.options.Domain, s.nodes.Name})
}

// shownCluster is what a single node shows where it has to.
func (s *Service) shownCluster(info *streamInfo) *nodes.Info {
	return cmp.Or(info.Cluster, &nodes.Info{Election: nodes.Election{Leader: s.options.ServerName}})
}

// storedInfo is info with the metadata as it is stored, which is how a list shows it.
func (s *Service) storedInfo(t *broker.Topic) *streamInfo {
	info := &streamInfo{Config: api.ConfigOf(t), Created: api.Time(t.Created()), State: api.StateOf(t), Time: time.Now().UTC()}
	info.Domain, info.Cluster = s.options.Domain, s.nodes.Describe(t)
	if len(settings.Origins(info.Config)) > 0 {
		info.Mirror, info.Sources = s.follower.Status(t)
	}
	return info
}

func (s *Service) info(t *broker.Topic) *streamInfo {
	info := s.storedInfo(t)
	info.Config.Metadata = api.ShownMetadata(info.Config.Metadata)
	return info
}

func (s *Service) describe(r *api.Request) (any, error) {
	var request struct {
		Offset         int    `json:"offset"`
		DeletedDetails bool   `json:"deleted_details"`
		SubjectsFilter string `json:"subjects_filter"`
	}
	if err := r.DecodeOptional(&request); err != nil {
		return api.Page{}, err
	}
	t := api.FindStream(s.broker, r.Args[0])
	if t == nil {
		return api.Page{}, api.ErrStreamNotFound
	}
	info := s.info(t)
	info.Cluster, info.Alternates = s.shownCluster(info), s.alternates(info.Config.Name)
	if request.DeletedDetails {
		addDeleted(t, &info.State)
	}
	page, err := addSubjects(t, &info.State, request.SubjectsFilter, max(request.Offset, 0))
	if err != nil {
		return api.Page{}, err
	}
	return struct {
		api.Page
		*streamInfo
	}{page, info}, nil
}

func addDeleted(t *broker.Topic, state *api.StreamState) {
	wanted := int(min(state.NumDeleted, maxDeletedDetails))
	for seq := state.FirstSeq; seq <= state.LastSeq && len(state.Deleted) < wanted; seq++ {
		if next, found := t.NextSeq(seq); !found || next != seq {
			state.Deleted = append(state.Deleted, seq)
		}
	}
}

func addSubjects(t *broker.Topic, state *api.StreamState, filter string, offset int) (page api.Page, err error) {
	if !subject.ValidPattern(filter) {
		return page, nil
	}
	state.Subjects = map[string]uint64{}
	err = t.EachSubject(broker.Filter{filter}, func(name []byte, messages uint64) bool {
		if page.Total >= offset && len(state.Subjects) < subjectsPerPage {
			state.Subjects[string(name)] = messages
		}
		page = api.Page{Total: page.Total + 1, Offset: offset, Limit: subjectsPerPage}
		return true
	})
	return page, err
}

// selected returns the page of streams that a request for names or infos asks for.
//
// Topics that other doors made are left out, so that a program which counts, or deletes, every stream
// meets only its own. One is shown only to a client that asks which stream holds the subject that is
// its name, as clients do before they subscribe, and only if no stream does.
func (s *Service) selected(r *api.Request, limit int) ([]*ingest.Stream, api.Page, error) {
	var request struct {
		Offset  int    `json:"offset"`
		Subject string `json:"subject"`
	}
	if err := r.DecodeOptional(&request); err != nil {
		return nil, api.Page{}, err
	}
	streams := s.catalog.listed()
	if request.Subject != "" {
		streams = slices.DeleteFunc(streams, func(s *ingest.Stream) bool { return !settings.OverlapsAny(s.Config.Subjects, request.Subject) })
		if own := s.catalog.find(api.StreamName(request.Subject)); len(streams) == 0 && own != nil && api.StoresOwnName(own.Topic.Config()) {
			streams = append(streams, own)
		}
	}
	streams, page := api.PageOf(streams, request.Offset, limit)
	return streams, page, nil
}

type listResponse[T any] struct {
	api.Page
	Streams []T `json:"streams"`
}

func (s *Service) names(r *api.Request) (any, error) {
	streams, page, err := s.selected(r, api.NamesPerPage)
	response := listResponse[string]{Page: page}
	for _, stream := range streams {
		response.Streams = append(response.Streams, stream.Config.Name)
	}
	return response, err
}

func (s *Service) list(r *api.Request) (any, error) {
	streams, page, err := s.selected(r, api.InfosPerPage)
	response := listResponse[*streamInfo]{page, []*streamInfo{}}
	for _, stream := range streams {
		response.Streams = append(response.Streams, s.storedInfo(stream.Topic))
	}
	return response, err
}
