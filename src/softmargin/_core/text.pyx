from libc.stdint cimport int64_t, uint32_t, uint64_t
from libcpp cimport bool
from libcpp.memory cimport make_unique, unique_ptr
from libcpp.string cimport string
from libcpp.utility cimport move
from libcpp.vector cimport vector

from softmargin._core.base cimport (
    MatrixView,
    OwnedMatrix,
    Storage,
    Supervision,
    address_of,
    adopt,
    array_over,
    supervision_of,
    view_of,
)

import numpy as np


cdef extern from "Python.h":
    const char* PyUnicode_AsUTF8AndSize(object, Py_ssize_t*) except NULL
    object PyUnicode_AsEncodedString(object, const char*, const char*)
    object PyUnicode_DecodeUTF8(const char*, Py_ssize_t, const char*)
    object PyObject_CallFunctionObjArgs(object, ...)


cdef extern from "<string_view>" namespace "std" nogil:
    cdef cppclass string_view:
        string_view()
        string_view(const char*, size_t)
        const char* data()
        size_t size()


cdef extern from "<span>" nogil:
    cdef cppclass Hashes "std::span<const uint64_t>":
        Hashes()
        Hashes(const uint64_t*, size_t)


cdef extern from "text/vocabulary.hpp" namespace "softmargin" nogil:
    cdef cppclass TermTable:
        pass

    cdef cppclass TermIndex:
        TermTable table

    TermIndex index_terms(string_view, Hashes) except +
    void fill_hashes "softmargin::hash_terms"(string_view, uint64_t*) except +
    Storage select_terms "softmargin::keep_terms"(string_view, const bool*) except +


cdef extern from "text/counter.hpp" namespace "softmargin" nogil:
    cdef enum class Stripping:
        pass

    cdef enum class Units:
        pass

    cdef cppclass Normalization:
        bool lowercase, compose
        Stripping stripping

    cdef cppclass Normalizer:
        Normalizer() except +
        string_view operator()(string_view, Normalization) except +

    cdef cppclass Analysis:
        Normalization normalization
        Units units
        size_t shortest, longest
        const TermTable* stop_words

    cdef cppclass Hashing:
        uint32_t columns
        bool has_signs

    cdef cppclass FamilyView "softmargin::Family":
        Analysis analysis
        const TermIndex* vocabulary
        Hashing hashing

    cdef cppclass Bag:
        pass

    cdef cppclass Selection:
        const int64_t* listed
        size_t size

    cdef cppclass NativeBags "softmargin::Bags":
        vector[Bag] rows
        size_t columns
        Storage frequencies(Selection, bool, Supervision) except +
        void keep(const bool*, Supervision) except +
        void renumber(const uint32_t*, size_t, Supervision) except +

    cdef cppclass Counted:
        NativeBags bags
        Storage vocabulary

    cdef cppclass Counter:
        void add(vector[string_view]) except +
        Counted finish() except +

    string list_terms(string_view, Analysis) except +


cdef extern from "text/weighting.hpp" namespace "softmargin" nogil:
    cdef enum class Frequency:
        pass

    cdef enum class Norm:
        pass

    cdef enum class Precision:
        pass

    cdef cppclass Weighting:
        Frequency frequency
        const void* factors
        bool double_factors
        Norm norm
        double length

    cdef cppclass WeightedBags:
        const NativeBags* bags
        Weighting weighting

    OwnedMatrix weigh_bags "softmargin::weigh"(
        vector[WeightedBags], Selection, Precision, Supervision
    ) except +


cdef extern from "text/divergence.hpp" namespace "softmargin" nogil:
    Storage divergences(NativeBags, MatrixView, double, Supervision) except +


cdef extern from "text/scorer.hpp" namespace "softmargin" nogil:
    cdef cppclass Block:
        size_t field
        FamilyView family
        Weighting weighting

    cdef cppclass NativeScorer "softmargin::Scorer":
        vector[Block] blocks
        MatrixView weights
        const double* intercepts
        void score(vector[vector[string_view]], double*, Supervision) except +


UNITS = (
    "tokens", "tokens_and_punctuation", "word_characters", "given_tokens", "char", "char_wb"
)
cdef size_t BATCH_BYTES = 1 << 24
cdef object is_ascii = str.isascii


cdef string_view utf8_of(text, list owners) except *:
    """View a string, or bytes that are UTF-8 already. The view lasts as long as `owners`."""
    cdef Py_ssize_t size
    cdef const char* first
    # Python would keep the UTF-8 of any other string for as long as the string lives.
    if isinstance(text, str):
        if PyObject_CallFunctionObjArgs(is_ascii, <void*>text, NULL) is True:
            owners.append(text)
            first = PyUnicode_AsUTF8AndSize(text, &size)
            return string_view(first, size)
        text = PyUnicode_AsEncodedString(text, "utf-8", "surrogatepass")
    owners.append(text)
    return string_view(<bytes?>text, len(text))


cdef string_view bytes_of(array) except *:
    return string_view(<const char*>address_of(array), len(array))


def join_terms(terms):
    cdef string joined
    cdef string_view view
    cdef list owners = []
    for term in terms:
        if not isinstance(term, str):
            raise TypeError(f"Tokens and terms must be strings, but one is {term!r:.50}.")
        view = utf8_of(term, owners)
        joined.append(view.data(), view.size())
        joined.push_back(<char>0xFF)
    return joined


def split_terms(joined):
    cdef string_view view = bytes_of(joined)
    cdef size_t begin = 0, end
    cdef list terms = []
    for end in range(view.size()):
        if view.data()[end] == <char>0xFF:
            terms.append(PyUnicode_DecodeUTF8(view.data() + begin, end - begin, "surrogatepass"))
            begin = end + 1
    return terms


def keep_terms(joined, is_kept):
    cdef Storage kept = select_terms(bytes_of(joined), <const bool*>address_of(is_kept))
    return array_over(kept, np.uint8)


def hash_terms(joined):
    hashes = np.empty(np.count_nonzero(joined == 0xFF), np.uint64)
    cdef string_view view = bytes_of(joined)
    cdef uint64_t* first = <uint64_t*>address_of(hashes)
    with nogil:
        fill_hashes(view, first)
    return hashes


cdef class Index:
    cdef TermIndex native

    def __cinit__(self, joined, hashes):
        cdef string_view view = bytes_of(joined)
        cdef Hashes span = Hashes(<const uint64_t*>address_of(hashes), len(hashes))
        with nogil:
            self.native = index_terms(view, span)


cdef class Family:
    cdef FamilyView view
    cdef tuple borrowed

    def __cinit__(self, analysis, Index stop_words, Index vocabulary, hashing):
        cdef Analysis* own = &self.view.analysis
        own.normalization.lowercase = analysis.lowercase
        own.normalization.compose = analysis.compose
        own.normalization.stripping = (
            <Stripping><int>(None, "unicode", "ascii").index(analysis.strip_accents)
        )
        own.units = <Units><int>UNITS.index(analysis.units)
        own.shortest, own.longest = analysis.ngram_range
        if stop_words is not None:
            own.stop_words = &stop_words.native.table
        if vocabulary is not None:
            self.view.vocabulary = &vocabulary.native
        if hashing is not None:
            self.view.hashing.columns, self.view.hashing.has_signs = hashing
        self.borrowed = (stop_words, vocabulary)

    def normalize(self, document):
        cdef Normalizer normalizer
        cdef list owners = []
        cdef string_view text = utf8_of(document, owners)
        text = normalizer(text, self.view.analysis.normalization)
        return PyUnicode_DecodeUTF8(text.data(), text.size(), "surrogatepass")

    def terms(self, document):
        cdef list owners = []
        return split_terms(list_terms(utf8_of(document, owners), self.view.analysis))

    def count(self, documents, convert, bool takes_strings, bool learns, supervision):
        cdef unique_ptr[Counter] counter = (
            make_unique[Counter](self.view, learns, supervision_of(supervision))
        )
        cdef vector[string_view] batch
        cdef list owners = []
        cdef size_t size = 0, row = 0
        for document in documents:
            is_ready = takes_strings and isinstance(document, str)
            text = document if is_ready else convert(document, row)
            batch.push_back(utf8_of(text, owners))
            size += batch.back().size() + 64
            row += 1
            if size >= BATCH_BYTES:
                with nogil:
                    counter.get().add(batch)
                batch.clear()
                owners, size = [], 0

        cdef Counted counted
        with nogil:
            counter.get().add(batch)
            counted = counter.get().finish()
        cdef Bags bags = Bags()
        bags.native = move(counted.bags)
        return bags, array_over(counted.vocabulary, np.uint8) if learns else None


cdef class Bags:
    cdef NativeBags native

    @property
    def shape(self):
        return self.native.rows.size(), self.native.columns

    cdef Selection selection_of(self, rows) except *:
        cdef Selection selection
        selection.size = self.native.rows.size() if rows is None else len(rows)
        if rows is not None:
            selection.listed = <const int64_t*>address_of(rows)
        return selection

    def frequencies(self, bool of_rows, supervision, rows=None):
        cdef Supervision limits = supervision_of(supervision)
        cdef Selection selection = self.selection_of(rows)
        cdef Storage sums
        with nogil:
            sums = self.native.frequencies(selection, of_rows, limits)
        return array_over(sums, np.float64)

    def divergences(self, members, double smoothing, supervision):
        cdef Supervision limits = supervision_of(supervision)
        cdef MatrixView view = view_of(members)
        cdef Storage result
        with nogil:
            result = divergences(self.native, view, smoothing, limits)
        return array_over(result, np.float64)

    def keep(self, is_kept, supervision):
        cdef Supervision limits = supervision_of(supervision)
        cdef const bool* flags = <const bool*>address_of(is_kept)
        with nogil:
            self.native.keep(flags, limits)

    def renumber(self, places, size_t count, supervision):
        cdef Supervision limits = supervision_of(supervision)
        cdef const uint32_t* first = <const uint32_t*>address_of(places)
        with nogil:
            self.native.renumber(first, count, limits)


cdef Weighting weighting_of(weighting) except *:
    cdef Weighting view
    view.frequency = <Frequency><int>("count", "logarithm", "presence").index(weighting.frequency)
    view.norm = <Norm><int>(None, "l1", "l2").index(weighting.norm)
    view.length = weighting.length
    if weighting.factors is not None:
        view.factors = address_of(weighting.factors)
        view.double_factors = weighting.factors.itemsize == 8
    return view


def weigh(parts, dtype, supervision, rows=None):
    cdef vector[WeightedBags] views = vector[WeightedBags](len(parts))
    for at, (bags, weighting) in enumerate(parts):
        views[at].bags = &(<Bags?>bags).native
        views[at].weighting = weighting_of(weighting)
    cdef Precision precision = <Precision><int>(np.float32, np.float64, np.int64).index(dtype)
    cdef Supervision limits = supervision_of(supervision)
    cdef Selection selection = (<Bags>parts[0][0]).selection_of(rows)
    cdef OwnedMatrix result
    with nogil:
        result = weigh_bags(views, selection, precision, limits)
    matrix = adopt(result)
    return matrix._replace(values=matrix.values.view(dtype))


cdef class Scorer:
    cdef NativeScorer native
    cdef tuple borrowed

    def __cinit__(self, blocks, weights, intercepts):
        self.native.blocks.resize(len(blocks))
        for at, (field, family, weighting) in enumerate(blocks):
            self.native.blocks[at].field = field
            self.native.blocks[at].family = (<Family?>family).view
            self.native.blocks[at].weighting = weighting_of(weighting)
        self.native.weights = view_of(weights)
        self.native.intercepts = <const double*>address_of(intercepts)
        self.borrowed = (blocks, weights, intercepts)

    def scores(self, list fields, supervision):
        cdef vector[vector[string_view]] views = vector[vector[string_view]](len(fields))
        cdef list owners = []
        cdef size_t field
        for field in range(views.size()):
            for text in <list?>fields[field]:
                views[field].push_back(utf8_of(text, owners))
        scores = np.empty((views[0].size(), self.native.weights.columns))
        cdef double* first = <double*>address_of(scores)
        cdef Supervision limits = supervision_of(supervision)
        with nogil:
            self.native.score(views, first, limits)
        return scores
