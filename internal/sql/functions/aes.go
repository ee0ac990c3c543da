package functions

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/subtle"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/secret"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

func encryptionFunctions() []function {
	const decryption = "bin, key[, mode[, padding[, aad]]]"
	return []function{
		{"aes_encrypt", "bin, key[, mode[, padding[, iv[, aad]]]]",
			"Encrypts with a key of 16, 24 or 32 bytes, in the mode GCM (the default), CBC or ECB. " +
				"Except in ECB, the result starts with the initialization vector, which is random unless it is given.",
			bindAESEncrypt},
		{"aes_decrypt", decryption, "Decrypts the result of aes_encrypt.", bindAESDecrypt},
		{"try_aes_decrypt", decryption, "Like aes_decrypt, but NULL if decryption fails.", tryVariant(bindAESDecrypt)},
	}
}

// The positions of the arguments. Those of aes_decrypt end with the additional authenticated data in the place of the vector.
const (
	aesInput = iota
	aesKey
	aesMode
	aesPadding
	aesVector
)

const gcmVectorSize = 12

func bindAESEncrypt(c *call) expr.Expr {
	c.aesArguments(2)
	isSetTo := func(i int, test func(string) bool) bool {
		literal, ok := constant(c.args[i])
		return ok && !literal.IsNull() && test(literal.Text())
	}
	hasVector := isSetTo(aesVector, func(vector string) bool { return vector != "" })
	isECB := isSetTo(aesMode, func(mode string) bool { return strings.EqualFold(mode, "ECB") })
	e := c.aesCall((*aesCipher).encrypt)
	// Equal inputs must get different vectors, or their results would show that they are equal.
	e.Volatile = !hasVector && !isECB
	return e
}

func bindAESDecrypt(c *call) expr.Expr {
	c.aesArguments(1)
	return c.aesCall((*aesCipher).decrypt)
}

// aesArguments fills in the defaults, given the number of binary arguments after the padding, and casts all arguments.
func (c *call) aesArguments(binaries int) {
	c.optional(aesMode, expr.String("GCM"))
	c.optional(aesPadding, expr.String("DEFAULT"))
	for i := range binaries {
		c.optional(aesVector+i, expr.Binary(nil))
	}
	c.want(types.Binary, types.Binary, types.String, types.String, types.Binary)
}

// aesCall returns the bound call. A constant key is replaced by its digest among the arguments, because plans and checkpoints
// show those. Hiding the values of the environment there would miss a key that is derived from one.
func (c *call) aesCall(apply func(k *aesCipher, buf, input, vector, aad []byte) ([]byte, error)) *expr.Call {
	literal, isConstant := constant(c.args[aesKey])
	var key string
	if isConstant && !literal.IsNull() {
		key = literal.Text()
		c.args[aesKey] = expr.String("key#" + secret.Digest(key))
	}
	return c.lifted(types.Binary, alwaysFails, liftRows(func(r *run, args []arrow.Array) func(int) string {
		values := make([]column.Strings, len(args))
		for i, arg := range args {
			values[i] = column.StringsOf(arg)
		}
		var k aesCipher
		return func(row int) string {
			rowKey := key
			if !isConstant {
				rowKey = values[aesKey].String(row)
			}
			var out []byte
			err := k.prepare(rowKey, values[aesMode].String(row), values[aesPadding].String(row))
			if err == nil {
				out, err = apply(&k, r.buffer(), values[aesInput].Bytes(row), values[aesVector].Bytes(row), values[len(args)-1].Bytes(row))
			}
			if err != nil {
				r.raise(err)
				return ""
			}
			return r.keep(out)
		}
	}))
}

// An aesCipher encrypts and decrypts the rows of one batch. It keeps the expanded key while consecutive rows have the same.
// None of its errors quotes an argument, since the user may have put the key in the wrong place.
type aesCipher struct {
	key   string
	block cipher.Block
	gcm   cipher.AEAD
	// mode is GCM, CBC or ECB.
	mode string
}

func (k *aesCipher) prepare(key, mode, padding string) (err error) {
	if k.block == nil || key != k.key {
		k.key, k.gcm = key, nil
		if k.block, err = aes.NewCipher([]byte(key)); err != nil {
			return fault.Failed("INVALID_PARAMETER_VALUE.AES_KEY_LENGTH", "an AES key has 16, 24 or 32 bytes, not %d", len(key)).
				WithHint("decode a key that is written as text with unhex or unbase64")
		}
	}
	for _, known := range [...][2]string{{"GCM", "NONE"}, {"CBC", "PKCS"}, {"ECB", "PKCS"}} {
		if strings.EqualFold(mode, known[0]) && (strings.EqualFold(padding, "DEFAULT") || strings.EqualFold(padding, known[1])) {
			k.mode = known[0]
			if k.mode == "GCM" && k.gcm == nil {
				k.gcm, err = cipher.NewGCM(k.block)
			}
			return err
		}
	}
	return fault.Failed("UNSUPPORTED_FEATURE.AES_MODE", "this AES mode, or its padding, is not supported").
		WithHint("choose GCM with the padding NONE, or CBC or ECB with PKCS")
}

func (k *aesCipher) vectorSize() int {
	switch k.mode {
	case "GCM":
		return gcmVectorSize
	case "CBC":
		return aes.BlockSize
	}
	return 0
}

func (k *aesCipher) checkAAD(aad []byte) error {
	if len(aad) > 0 && k.mode != "GCM" {
		return fault.Failed("UNSUPPORTED_FEATURE.AES_MODE_AAD", "the mode %s takes no additional authenticated data", k.mode).WithHint("use GCM")
	}
	return nil
}

func (k *aesCipher) encrypt(buf, input, vector, aad []byte) ([]byte, error) {
	size := k.vectorSize()
	switch {
	case len(vector) == 0:
		buf = slices.Grow(buf, size)[:size]
		_, _ = rand.Read(buf) // it never fails
	case size == 0:
		return nil, fault.Failed("UNSUPPORTED_FEATURE.AES_MODE_IV", "the mode ECB takes no initialization vector").WithHint("use GCM or CBC")
	case len(vector) != size:
		return nil, fault.Failed("INVALID_PARAMETER_VALUE.AES_IV_LENGTH",
			"the initialization vector of %s has %d bytes, not %d", k.mode, size, len(vector)).WithHint("leave it out to get a random one")
	default:
		buf = append(buf, vector...)
	}
	if k.mode == "GCM" {
		return k.gcm.Seal(buf, buf[:size], input, aad), nil
	}
	buf = append(buf, input...)
	padding := aes.BlockSize - len(input)%aes.BlockSize
	for range padding {
		buf = append(buf, byte(padding))
	}
	// The standard library has no ECB, and its CBC allocates for each message.
	for at := size; at < len(buf); at += aes.BlockSize {
		block := buf[at : at+aes.BlockSize]
		subtle.XORBytes(block, block, buf[at-size:at])
		k.block.Encrypt(block, block)
	}
	return buf, k.checkAAD(aad)
}

var errDecryption = fault.Failed("INVALID_PARAMETER_VALUE.AES_CRYPTO_ERROR", "a value cannot be decrypted").
	WithHint("check the key, the mode and the additional data, or use try_aes_decrypt to get NULL")

func (k *aesCipher) decrypt(buf, input, _, aad []byte) ([]byte, error) {
	size := k.vectorSize()
	if err := k.checkAAD(aad); err != nil {
		return nil, err
	}
	if len(input) < size {
		return nil, errDecryption
	}
	if k.mode == "GCM" {
		out, err := k.gcm.Open(buf, input[:size], input[size:], aad)
		if err != nil {
			return nil, errDecryption
		}
		return out, nil
	}
	if len(input)%aes.BlockSize != 0 {
		return nil, errDecryption
	}
	buf = append(buf, input[size:]...)
	for at := 0; at < len(buf); at += aes.BlockSize {
		block := buf[at : at+aes.BlockSize]
		k.block.Decrypt(block, block)
		subtle.XORBytes(block, block, input[at:at+size])
	}
	return unpad(buf)
}

// unpad removes the padding of PKCS #7.
func unpad(buf []byte) ([]byte, error) {
	if len(buf) == 0 {
		return buf, nil
	}
	padding := buf[len(buf)-1]
	end := len(buf) - int(padding)
	if padding == 0 || padding > aes.BlockSize || slices.ContainsFunc(buf[end:], func(b byte) bool { return b != padding }) {
		return nil, errDecryption
	}
	return buf[:end], nil
}
