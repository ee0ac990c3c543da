package text

import (
	"fmt"
	"slices"
	"strings"
	"sync"
)

// abbreviations are the zone names that the pattern letter z reads, by region. As in Spark 4.1 on Java 21, each means the
// whole region, whatever the season.
//
//nolint:misspell // they are not words
var abbreviations = map[string]string{
	"Africa/Johannesburg": "SAST SAT", "Africa/Lagos": "WAST WAT", "Africa/Maputo": "CAST CAT", "Africa/Nairobi": "EAT",
	"America/Argentina/Buenos_Aires": "ARST ART", "America/Asuncion": "PYST PYT", "America/Bogota": "COST COT",
	"America/Caracas": "VEST VET", "America/Cayenne": "GFST GFT", "America/Chicago": "CDT CST CT", "America/Denver": "MDT MST",
	"America/Guayaquil": "ECST ECT", "America/Guyana": "GYST GYT", "America/Halifax": "ADT AST AT",
	"America/Juneau": "AKDT AKST AKT", "America/La_Paz": "BOST BOT", "America/Lima": "PEST PET", "America/Los_Angeles": "PDT PST PT",
	"America/Miquelon": "PMDT PMST PMT", "America/Montevideo": "UYST UYT", "America/New_York": "EDT EST ET",
	"America/Noronha": "FNST FNT", "America/Nuuk": "WGST WGT", "America/Paramaribo": "SRST SRT", "America/Sao_Paulo": "BRST BRT",
	"America/Scoresbysund": "EGST EGT", "America/St_Johns": "NDT NST NT", "Antarctica/Davis": "DAVST DAVT",
	"Antarctica/Mawson": "MAWST MAWT", "Antarctica/Palmer": "CLST CLT", "Antarctica/Rothera": "ROTST ROTT",
	"Antarctica/Vostok": "VOSST VOST", "Asia/Almaty": "ALMST ALMT QOSST QOST", "Asia/Anadyr": "ANAST ANAT",
	"Asia/Aqtobe": "AQTST AQTT ORAST ORAT QYZST QYZT", "Asia/Ashgabat": "TMST TMT", "Asia/Baku": "AZST AZT",
	"Asia/Bangkok": "CXST CXT ICST ICT", "Asia/Bishkek": "KGST KGT", "Asia/Dhaka": "BDST BDT", "Asia/Dili": "TLST TLT",
	"Asia/Dubai": "REST RET SCST SCT", "Asia/Dushanbe": "TJST TJT", "Asia/Hong_Kong": "HKST HKT", "Asia/Hovd": "HOVST HOVT",
	"Asia/Irkutsk": "IRKST IRKT", "Asia/Jakarta": "WIB WIST", "Asia/Jayapura": "EIST WIT", "Asia/Kabul": "AFST AFT",
	"Asia/Kamchatka": "PETST PETT", "Asia/Karachi": "PKST PKT", "Asia/Kathmandu": "NPST NPT", "Asia/Krasnoyarsk": "KRAST KRAT",
	"Asia/Kuching": "BNST BNT MYST MYT", "Asia/Magadan": "MAGST MAGT", "Asia/Makassar": "CIST WITA",
	"Asia/Novosibirsk": "NOVST NOVT", "Asia/Omsk": "OMSST OMST", "Asia/Riyadh": "SYOST SYOT", "Asia/Sakhalin": "SAKST SAKT",
	"Asia/Seoul": "KDT KST KT", "Asia/Singapore": "SGST SGT", "Asia/Srednekolymsk": "SREDT SRET", "Asia/Tashkent": "UZST UZT",
	"Asia/Tbilisi": "GEST GET", "Asia/Tehran": "IRDT IRST IRT", "Asia/Thimphu": "BTST BTT", "Asia/Tokyo": "JDT JST JT",
	"Asia/Ulaanbaatar": "CHOST CHOT ULAST ULAT", "Asia/Urumqi": "XJDT XJT", "Asia/Vladivostok": "VLAST VLAT",
	"Asia/Yakutsk": "YAKST YAKT", "Asia/Yangon": "CCST CCT MMST MMT", "Asia/Yekaterinburg": "YEKST YEKT",
	"Atlantic/Azores": "AZOST AZOT", "Atlantic/Canary": "WEST WET", "Atlantic/Cape_Verde": "CVST CVT",
	"Atlantic/Stanley": "FKST FKT", "Australia/Adelaide": "ACDT", "Australia/Eucla": "ACWDT ACWST ACWT",
	"Australia/Lord_Howe": "LHDT LHST LHT", "Australia/Perth": "AWDT AWST AWT", "Australia/Sydney": "AEDT AEST AET",
	"Europe/Bucharest": "EEST EET", "Europe/Istanbul": "TRST TRT", "Europe/Moscow": "MSD MSK", "Europe/Paris": "CEST CET MEST MET",
	"Europe/Samara": "SAMST SAMT", "Indian/Chagos": "IOST IOT", "Indian/Maldives": "MVST MVT TFST TFT",
	"Indian/Mauritius": "MUST MUT", "Pacific/Apia": "WSDT WSST WST", "Pacific/Auckland": "NZDT NZST NZT",
	"Pacific/Chatham": "CHADT CHAST CHAT", "Pacific/Easter": "EASST", "Pacific/Efate": "VUST VUT", "Pacific/Fakaofo": "TKST TKT",
	"Pacific/Fiji": "FJST FJT", "Pacific/Galapagos": "GALST GALT", "Pacific/Gambier": "GAMST GAMT",
	"Pacific/Guadalcanal": "PONST PONT SBST SBT", "Pacific/Guam": "CHDT CHST CHT", "Pacific/Honolulu": "HADT HAST HAT HDT HST",
	"Pacific/Kanton": "PHOST PHOT", "Pacific/Kiritimati": "LINST LINT", "Pacific/Kosrae": "KOSST KOST",
	"Pacific/Marquesas": "MARST MART", "Pacific/Nauru": "NRST NRT", "Pacific/Niue": "NUST NUT", "Pacific/Norfolk": "NFST NFT",
	"Pacific/Noumea": "NCST NCT", "Pacific/Pago_Pago": "SDT SST ST", "Pacific/Palau": "PWST PWT",
	"Pacific/Port_Moresby": "CHUST CHUT DDUST DDUT PGST PGT", "Pacific/Rarotonga": "CKHST CKT", "Pacific/Tahiti": "TAHST TAHT",
	"Pacific/Tarawa": "GILST GILT MHST MHT TVST TVT WAKST WAKT WFST WFT", "Pacific/Tongatapu": "TOST TOT",
}

// ambiguousZones are abbreviations that each name several zones, hours apart. Java takes whichever it listed last, and so may
// read BST as Bougainville.
var ambiguousZones = strings.Fields("ACST ACT AMST AMT BST BT CIT EAST GDT GST GT IDT IST IT MT")

var regionsByAbbreviation = sync.OnceValue(func() map[string]string {
	regions := map[string]string{}
	for region, names := range abbreviations {
		for name := range strings.FieldsSeq(names) {
			regions[name] = region
		}
	}
	return regions
})

func isZoneEnd(c rune) bool {
	return (c|0x20 < 'a' || c|0x20 > 'z') && (c < '0' || c > '9') && !strings.ContainsRune("/_+-:", c)
}

func (r *parser) readZone() {
	end := strings.IndexFunc(r.rest, isZoneEnd)
	if end < 0 {
		end = len(r.rest)
	}
	r.zone, r.rest = r.rest[:end], r.rest[end:]
	if !strings.Contains(r.zone, "/") {
		if region, ok := regionsByAbbreviation()[strings.ToUpper(r.zone)]; ok {
			r.zone = region
		}
	}
	// Java's three-letter identifiers name a session's zone, and mean nothing in a pattern.
	r.require(shortZones[r.zone] == "")
	_, ok := instantIn(0, r.zone)
	r.require(ok)
}

// Explain returns a colon and the reason why the pattern refuses a text that seems to match it, or "" if it knows no reason.
func (p *Pattern) Explain(s string) string {
	if !slices.ContainsFunc(p.parts, func(p part) bool { return p.letter == 'z' }) {
		return ""
	}
	for word := range strings.FieldsFuncSeq(s, func(c rune) bool { return c|0x20 < 'a' || c|0x20 > 'z' }) {
		if slices.Contains(ambiguousZones, strings.ToUpper(word)) {
			return fmt.Sprintf(": several time zones are called %s, and Spark does not always take the same; "+
				"replace it with a region or an offset", word)
		}
	}
	return ""
}
