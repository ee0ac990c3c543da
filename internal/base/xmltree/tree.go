// Package xmltree parses an XML document into a tree, and evaluates XPath 1.0 over it.
//
// Parsing reads nothing but the document itself: it expands only XML's five predefined entities and character references, and
// ignores a document type declaration. As in Spark, a namespace prefix is just a part of a name.
package xmltree

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
)

// MaxDepth is the deepest nesting of elements that is read.
const MaxDepth = 1000

// A Kind is a type of node.
type Kind uint8

// The kinds.
const (
	Root Kind = iota
	Element
	Attribute
	Text
	Comment
	Instruction
)

// A Node is a part of a document.
type Node struct {
	Kind Kind
	// Prefix and Local make up the name of an element, an attribute or an instruction.
	Prefix, Local string
	// Text is the content of any node but an element or the root.
	Text string
	// parent is the index of the parent, and end the index that follows the node's last descendant.
	parent, end int
}

// Name returns the name as it is written.
func (n *Node) Name() string {
	if n.Prefix == "" {
		return n.Local
	}
	return n.Prefix + ":" + n.Local
}

// IsNamespace reports whether an attribute declares a namespace.
func (n *Node) IsNamespace() bool { return n.Prefix == "xmlns" || n.Prefix == "" && n.Local == "xmlns" }

// A Document holds nodes in document order, and identifies each by its index. The root is first, and the attributes of an
// element directly follow it. The zero value is ready for Parse, which reuses its memory.
type Document struct {
	Nodes []Node
	// Top is the outermost element. It is zero until that is complete, so it may be set even if the text after it is malformed.
	Top int
	// text gathers adjacent pieces of text, which become one node.
	text []byte
	// visitsLeft is what remains of the limit of the XPath that is being evaluated.
	visitsLeft int64
}

// Parse replaces the document's content.
func (d *Document) Parse(source string) error {
	d.Nodes, d.Top, d.text = append(d.Nodes[:0], Node{Kind: Root, parent: -1}), 0, d.text[:0]
	decoder := xml.NewDecoder(strings.NewReader(strings.TrimPrefix(source, "\ufeff")))
	// The source is text already, whatever encoding it declares.
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	open, depth := 0, 0
	for {
		token, err := decoder.RawToken()
		switch {
		case errors.Is(err, io.EOF) && d.Top > 0:
			d.Nodes[0].end = len(d.Nodes)
			return nil
		case errors.Is(err, io.EOF):
			return errors.New("the document ends before an element is complete")
		case err != nil:
			return err
		}
		if data, isText := token.(xml.CharData); isText {
			if open > 0 {
				d.text = append(d.text, data...)
			} else if strings.TrimSpace(string(data)) != "" {
				return errors.New("there is text outside the outermost element")
			}
			continue
		}
		if len(d.text) > 0 {
			d.add(Node{Kind: Text, Text: string(d.text)}, open)
			d.text = d.text[:0]
		}
		switch token := token.(type) {
		case xml.StartElement:
			depth++
			if depth > MaxDepth {
				return fmt.Errorf("elements are nested more than %d deep", MaxDepth)
			}
			if d.Top > 0 {
				return errors.New("a second element follows the outermost one")
			}
			open = d.add(Node{Kind: Element, Prefix: token.Name.Space, Local: token.Name.Local}, open)
			for _, attr := range token.Attr {
				d.add(Node{Kind: Attribute, Prefix: attr.Name.Space, Local: attr.Name.Local, Text: attr.Value}, open)
			}
		case xml.EndElement:
			element := &d.Nodes[open]
			if element.Prefix != token.Name.Space || element.Local != token.Name.Local {
				return fmt.Errorf("the end tag %.80s matches no open element", token.Name.Local)
			}
			depth--
			if depth == 0 {
				d.Top = open
			}
			element.end, open = len(d.Nodes), element.parent
		case xml.Comment:
			d.add(Node{Kind: Comment, Text: string(token)}, open)
		case xml.ProcInst:
			if token.Target != "xml" {
				d.add(Node{Kind: Instruction, Local: token.Target, Text: string(token.Inst)}, open)
			}
		}
	}
}

func (d *Document) add(n Node, parent int) int {
	n.parent, n.end = parent, len(d.Nodes)+1
	d.Nodes = append(d.Nodes, n)
	return len(d.Nodes) - 1
}

// Parts yields the attributes of a node, and then its children.
func (d *Document) Parts(node int) iter.Seq2[int, *Node] {
	return func(yield func(int, *Node) bool) {
		for i := node + 1; i < d.Nodes[node].end && yield(i, &d.Nodes[i]); {
			i = d.Nodes[i].end
		}
	}
}

// Content returns all the text within an element, or the Text of another node.
func (d *Document) Content(node int) string {
	if d.Nodes[node].Kind > Element {
		return d.Nodes[node].Text
	}
	d.visit(d.Nodes[node].end - node)
	var all strings.Builder
	for _, n := range d.Nodes[node+1 : d.Nodes[node].end] {
		if n.Kind == Text {
			all.WriteString(n.Text)
		}
	}
	return all.String()
}
