"""A household's short notes in several languages, with questions. Made up and model-labelled."""

# Each note, and the questions that it answers.
NOTES = {
    "The gutters are cleared each November by the roofer from the next village.": [
        "who cleans the roof drains",
        "Wann wird die Dachrinne gereinigt?",
    ],
    "Swimming lessons start on 9 January; bring goggles and two euros for the locker.": [
        "what do the kids need for the pool",
        "游泳课什么时候开始",
    ],
    "Der Stromzähler stand am Jahresende auf 48.211 kWh.": ["electricity meter reading", "Stromverbrauch"],
    "Die Winterreifen liegen beim Autohaus und haben noch 5 mm Profil.": [
        "where are the snow tyres stored",
        "pneus d'hiver",
    ],
    "外婆的红烧鱼要先用姜和料酒腌二十分钟。": ["grandmother's fish recipe", "鱼怎么做"],
    "物业费每季度一千二百元，在手机上交。": [
        "how do we pay the building management fee",
        "物业费多少钱",
    ],
    "L'ophtalmologue a prescrit de nouvelles lunettes: moins 2,25 à gauche.": [
        "my glasses prescription",
        "Brillenstärke",
    ],
    "El alquiler de la casa en Cádiz está pagado del 3 al 17 de agosto.": [
        "when is our summer holiday in Spain",
        "¿está pagada la casa?",
    ],
    "Кота нужно кормить дважды в день, корм стоит в кладовке.": ["how often is the cat fed", "где корм"],
    "新幹線は東京駅を8時半に出て、京都に11時前に着く。": ["train to Kyoto", "京都に何時に着く"],
    "Retrieval with late interaction keeps one vector for each token and scores by maximum similarity.": [
        "what did that paper last week say about late interaction?",
        "multi-vector search",
    ],
    "The laptop's warranty runs until March 2028; the receipt is in the grey box.": [
        "is my computer still under guarantee",
        "笔记本电脑保修",
    ],
    "The neighbours have our spare key and will water the tomatoes while we are away.": [
        "who looks after the plants",
        "Ersatzschlüssel",
    ],
    "Pension: raise the monthly contribution to 300 after the pay review.": [
        "retirement savings",
        "Altersvorsorge",
    ],
    "The smoke alarms got new batteries on 1 December.": ["fire detector battery", "烟雾报警器电池"],
}
