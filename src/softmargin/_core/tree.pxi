# Label trees. This is a part of linear.pyx.

cdef extern from "linear/tree/train.hpp" namespace "softmargin" nogil:
    cdef cppclass TreeOptions:
        size_t trees
        double least_weight
        bool lists_duals

    cdef cppclass OwnedForest:
        vector[int32_t] first_child, labels

    cdef cppclass TreeResult(LinearResult):
        OwnedForest forest

    TreeResult train_trees(MatrixView, Labels, LinearOptions, TreeOptions, Supervision) except +


cdef extern from "linear/tree/beam.hpp" namespace "softmargin" nogil:
    const double kOutsideBeam

    cdef cppclass Forest:
        size_t nodes
        const int32_t* first_child
        const int32_t* labels

    cdef cppclass BeamSearch:
        Forest forest
        MatrixView x, weights
        const double* intercepts
        size_t labels, beam_width

    cdef cppclass TopLabels:
        Storage labels
        OwnedMatrix scores

    OwnedMatrix tree_scores(BeamSearch, Supervision) except +
    TopLabels tree_top(BeamSearch, size_t, Supervision) except +


OUTSIDE_BEAM = kOutsideBeam


def train_forest(matrix, labels, supervision, *, trees, least_weight, lists_duals, **settings):
    cdef LinearOptions options = options_of(settings)
    cdef TreeOptions tree_options
    tree_options.trees = trees
    tree_options.least_weight = least_weight
    tree_options.lists_duals = lists_duals
    cdef MatrixView x = view_of(matrix)
    cdef Labels y = labels_of(labels)
    cdef Supervision limits = supervision_of(supervision)
    cdef TreeResult result
    with nogil:
        result = train_trees(x, y, options, tree_options, limits)
    first_child = np.array(result.forest.first_child, np.int32)
    return *unpack(result), (first_child, np.array(result.forest.labels, np.int32))


cdef BeamSearch search_of(matrix, machines) except *:
    cdef BeamSearch search
    search.forest.nodes = len(machines.node_labels)
    search.forest.first_child = <const int32_t*>address_of(machines.first_child)
    search.forest.labels = <const int32_t*>address_of(machines.node_labels)
    search.x = view_of(matrix)
    search.weights = view_of(machines.nodes.weights)
    search.intercepts = <const double*>address_of(machines.nodes.intercepts)
    search.labels = len(machines.intercepts)
    search.beam_width = machines.beam_width
    return search


def beam_scores(matrix, machines, supervision):
    cdef BeamSearch search = search_of(matrix, machines)
    cdef Supervision limits = supervision_of(supervision)
    cdef OwnedMatrix result
    with nogil:
        result = tree_scores(search, limits)
    return adopt(result).values


def beam_top(matrix, machines, size_t count, supervision):
    cdef BeamSearch search = search_of(matrix, machines)
    cdef Supervision limits = supervision_of(supervision)
    cdef TopLabels top
    with nogil:
        top = tree_top(search, count, limits)
    return array_over(top.labels, np.int64).reshape(-1, count), adopt(top.scores).values
