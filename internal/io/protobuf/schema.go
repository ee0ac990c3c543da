// Package protobuf reads and writes Protocol Buffers messages, as from_protobuf and to_protobuf do.
//
// Libraries parse the descriptors. A message's descriptor is then compiled once into a Program, which decodes straight into Arrow
// builders. Types, NULLs and options are as in Spark. A malformed record is an error that leaves the builder unchanged.
package protobuf

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/schemaregistry"
)

const maxSchemaBytes = 16 << 20

var errTooLarge = fmt.Errorf("it takes more than %d MiB", maxSchemaBytes>>20)

// A Schema is a set of files that define messages. It is immutable.
type Schema struct {
	files *protoregistry.Files
	// main is the file that imports the others. A descriptor set does not say which that is.
	main protoreflect.FileDescriptor
	// Text is the source of the main file, or empty for a descriptor set.
	Text string
}

// ParseSet reads a FileDescriptorSet, as protoc writes it with --descriptor_set_out and --include_imports.
func ParseSet(data []byte) (*Schema, error) {
	if len(data) > maxSchemaBytes {
		return nil, errTooLarge
	}
	var set descriptorpb.FileDescriptorSet
	if err := proto.Unmarshal(data, &set); err != nil {
		return nil, fmt.Errorf("it is not a descriptor set: %w", err)
	}
	files, err := protodesc.NewFiles(&set)
	return &Schema{files: files}, err
}

// Load reads a file of this machine: source text if its name ends in .proto, and otherwise a descriptor set.
// Imports are looked for in the file's folder, and then in each folder above it.
func Load(path string) (*Schema, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	if filepath.Ext(path) != ".proto" {
		return ParseSet(data)
	}
	whole, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	return compile(path, string(data), func(name string) (string, error) {
		for folder := filepath.Dir(whole); filepath.IsLocal(name); folder = filepath.Dir(folder) {
			text, err := readFile(filepath.Join(folder, name))
			if !errors.Is(err, fs.ErrNotExist) {
				return string(text), err
			}
			if folder == filepath.Dir(folder) {
				break
			}
		}
		return "", fs.ErrNotExist
	})
}

func readFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a file", path)
	case info.Size() > maxSchemaBytes:
		return nil, errTooLarge
	}
	return os.ReadFile(path)
}

// Parse reads the text of a .proto file, given the texts of those that it imports.
func Parse(text string, imports ...schemaregistry.Reference) (*Schema, error) {
	if len(text) > maxSchemaBytes {
		return nil, errTooLarge
	}
	return compile("(schema)", text, func(name string) (string, error) {
		at := slices.IndexFunc(imports, func(r schemaregistry.Reference) bool { return r.Name == name })
		if at < 0 {
			return "", fs.ErrNotExist
		}
		return imports[at].Text, nil
	})
}

// commonImports are files that Confluent's registry knows by itself, and so does not list among a schema's references.
//
//go:embed imports
var commonImports embed.FS

func compile(mainName, text string, findImport func(name string) (string, error)) (*Schema, error) {
	resolve := func(name string) (protocompile.SearchResult, error) {
		source, err := text, error(nil)
		if name != mainName {
			source, err = findImport(name)
		}
		if errors.Is(err, fs.ErrNotExist) {
			common, readErr := commonImports.ReadFile("imports/" + name)
			if readErr != nil {
				return protocompile.SearchResult{}, fmt.Errorf("the import %q was not found", name)
			}
			source, err = string(common), nil
		}
		if err != nil {
			return protocompile.SearchResult{}, err
		}
		parsed, err := parseFile(name, source)
		return protocompile.SearchResult{ParseResult: parsed}, err
	}
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(protocompile.ResolverFunc(resolve))}
	compiled, err := compiler.Compile(context.Background(), mainName)
	if err != nil {
		return nil, err
	}
	s := &Schema{files: new(protoregistry.Files), main: compiled[0], Text: text}
	return s, s.register(s.main)
}

// parseFile parses a .proto file. Unlike protoc, it allows a map that is written as a repeated message with the
// option map_entry. A registry holds that form if the text was printed from a descriptor.
func parseFile(name, source string) (parser.Result, error) {
	handler := reporter.NewHandler(reporter.NewReporter(func(err reporter.ErrorWithPos) error {
		if strings.Contains(err.Error(), "map_entry option should not be set explicitly") { // the error has no type of its own
			return nil
		}
		return err
	}, nil))
	tree, err := parser.Parse(name, strings.NewReader(source), handler)
	if err != nil {
		return nil, err
	}
	parsed, _ := parser.ResultFromAST(tree, true, handler) // the handler has any error that counts
	return parsed, handler.ReporterError()
}

func (s *Schema) register(file protoreflect.FileDescriptor) error {
	if _, err := s.files.FindFileByPath(file.Path()); err == nil {
		return nil
	}
	for i := range file.Imports().Len() {
		if err := s.register(file.Imports().Get(i).FileDescriptor); err != nil {
			return err
		}
	}
	return s.files.RegisterFile(file)
}

// A Message describes one type of message.
type Message = protoreflect.MessageDescriptor

// Find returns a message by its full name or, if it is not nested, by its simple
// name. An empty name means the main file's first message.
func (s *Schema) Find(name string) (Message, error) {
	if name == "" && s.main != nil && s.main.Messages().Len() > 0 {
		return s.main.Messages().Get(0), nil
	}
	named, _ := s.files.FindDescriptorByName(protoreflect.FullName(name)) // nil if there is none
	if m, ok := named.(Message); ok {
		return m, nil
	}
	if s.main != nil {
		if m := s.main.Messages().ByName(protoreflect.Name(name)); m != nil {
			return m, nil
		}
	}
	var found Message
	var all, matching []string
	for file := range s.files.RangeFiles {
		for i := range file.Messages().Len() {
			m := file.Messages().Get(i)
			all = append(all, string(m.Name()))
			if string(m.Name()) == name {
				found, matching = m, append(matching, string(m.FullName()))
			}
		}
	}
	slices.Sort(all)
	slices.Sort(matching)
	switch len(matching) {
	case 0:
		return nil, fault.Failed("PROTOBUF_MESSAGE_NOT_FOUND", "the schema has no message %.100q", name).
			WithHint("%s", fault.Suggest(name, all))
	case 1:
		return found, nil
	}
	return nil, fault.Failed("PROTOBUF_MESSAGE_NOT_FOUND", "the schema has several messages named %s", name).
		WithHint("give one of %s", strings.Join(matching, ", "))
}

// Digest returns bytes that are equal for schemas with the same definitions, wherever their files lie.
func (s *Schema) Digest() []byte {
	var files []string
	for file := range s.files.RangeFiles {
		described := protodesc.ToFileDescriptorProto(file)
		described.Name, described.SourceCodeInfo = nil, nil
		data, _ := proto.MarshalOptions{Deterministic: true, AllowPartial: true}.Marshal(described) // it has been checked
		files = append(files, string(data))
	}
	slices.Sort(files)
	return []byte(strings.Join(files, ""))
}
